from cmvr_es.recording.recorder.process import main

main()
