"""The lesson's page: its size, and the browser's CPU time for a move of each slider."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from timing import report

import riskcurve as rc

MOVES = 30
MOVE_AND_WAIT = """async ([id, moves]) => {
  const slider = document.getElementById(id);
  for (let k = 0; k < moves; k++) {
    slider.value = (slider.valueAsNumber + 1) % (Number(slider.max) + 1);
    slider.dispatchEvent(new Event("input", { bubbles: true }));
    await new Promise(requestAnimationFrame);
  }
}"""


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        path = Path(folder, "lesson.html")
        rc.explore().save(path)
        megabytes = path.stat().st_size / 1e6
        report("Size", f"{megabytes:.1f} MB", megabytes < 10, "under 10 MB")
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        tab.goto(path.as_uri())
        tab.wait_for_selector("main[aria-busy=false]")
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable")

        def thread_time():
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        for slider in ("features", "rows", "noise", "penalty", "time"):
            start = thread_time()
            tab.evaluate(MOVE_AND_WAIT, [slider, MOVES])
            each = 1000 * (thread_time() - start) / MOVES
            report(f"A move of {slider}", f"{each:.0f} ms", each < 100, "under 100 ms")


if __name__ == "__main__":
    main()
