"""Fill in the template of a page, in such a way that users' text stays text."""

from typing import Any

import jinja2


def page_templates(package: str, **options: Any) -> jinja2.Environment:
    """The templates of one of our packages. They escape all that is put into them."""
    loader = jinja2.PackageLoader(package, "templates")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, **options
    )


def filled(templates: jinja2.Environment, name: str, /, **values: Any) -> str:
    """The page, as text that can be written even if a file's name holds bytes that are no text."""
    page = templates.get_template(name).render(**values)
    return page.encode("utf-8", "backslashreplace").decode()
