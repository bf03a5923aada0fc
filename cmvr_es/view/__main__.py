"""The view's own process. Its one argument is the port."""

import sys

from cmvr_es.realtime.aside import step_aside

if __name__ == "__main__":
    step_aside()  # First, since the imports alone take a second of processor time.
    from cmvr_es.view.serving import serve

    serve(int(sys.argv[1]))
