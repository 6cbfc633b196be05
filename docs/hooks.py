"""Put the lesson on the manual's site. It is computed at each build, and not kept in the source."""

from mkdocs.structure.files import File

import riskcurve as rc


def on_files(files, config):
    files.append(File.generated(config, "lesson.html", content=rc.explore().html))
    return files
