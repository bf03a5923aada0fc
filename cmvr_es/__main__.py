from cmvr_es.cli.main import cmvr_es

cmvr_es()
