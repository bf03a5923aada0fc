from cmvr_es.recorder.keeper import main

main()
