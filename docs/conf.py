"""Sphinx settings."""

project = "boltzmann"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
# Types hold shapes such as (n_units,), which are no cross-references.
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]


def _skip_internal(
    app: object, what: str, name: str, member: object, skip: bool, _: object
) -> bool:
    return skip or "Not part of the public interface" in (getattr(member, "__doc__", None) or "")


def setup(app) -> None:  # noqa: ANN001
    """Leave out the members that say that they are internal."""
    app.connect("autodoc-skip-member", _skip_internal)
