"""Names stay text in diagrams."""


def mermaid_text(label: str) -> str:
    escaped = "".join(each if each.isalnum() or each in " _.,()-" else f"#{ord(each)};" for each in label)
    return f'"{escaped}"'


def dot_text(label: str) -> str:
    escaped = label.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'
