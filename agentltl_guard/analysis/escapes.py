"""Names stay text in diagrams."""


def mermaid_text(label: str) -> str:
    return '"' + "".join(each if each.isalnum() or each in " _.,()-" else f"#{ord(each)};" for each in label) + '"'


def dot_text(label: str) -> str:
    return '"' + label.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'
