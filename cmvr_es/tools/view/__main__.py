"""The view's own process. Its one argument is the port."""

import sys

from cmvr_es.base.background import run_in_background

if __name__ == "__main__":
    run_in_background()  # First, since the imports alone take a second of processor time.
    from cmvr_es.tools.view.serving import serve

    serve(int(sys.argv[1]))
