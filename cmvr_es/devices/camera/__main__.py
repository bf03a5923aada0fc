from cmvr_es.devices.camera.process import main

main()
