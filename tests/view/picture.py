"""For bin/picture-view: photographs the demo's 3D view while the robot presses on the wall."""

import sys

from tests.processes import open_lab
from tests.view.browser import open_browser, view_address


def main(path):
    with open_lab() as lab, open_browser(1200, 600) as browser:
        demo = lab.run("demo", "--view")
        browser.open(view_address(demo))
        demo.wait_for(browser.legend)
        browser.close_notices()
        demo.wait_for(lambda: "pressing" in demo.log and "Contact, right" in browser.legend())
        browser.screenshot()  # The first may show a scene that is still loading.
        picture = browser.screenshot()
        assert "Leader: engaged" in browser.legend(), f"The demo stopped. Try a quieter computer.\n{demo.log}"
        picture.save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
