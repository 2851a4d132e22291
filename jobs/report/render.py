"""Fill a template. Whatever goes in stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nightrec.jobs.report.erasure import label
from nightrec.jobs.text import printable, shortened
from nightrec.schemas import tables


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader("nightrec.jobs.report"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"fmt": format, "label": label, "shortened": shortened}
_templates.globals |= {name: value for name, value in vars(tables).items() if name.isupper()}


def render(template: str, **context: object) -> str:
    return _templates.get_template(template).render(context)
