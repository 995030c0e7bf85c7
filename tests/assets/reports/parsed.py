import json
from html.parser import HTMLParser

from rpa_assets.reports import write_report


class Page(HTMLParser):
    """A report as a parser of HTML sees it."""

    def __init__(self, workspace, study, description="", notes=()):
        super().__init__()
        self.tags, self.pieces = [], []
        self.source = write_report(workspace, study, description, notes).path.read_text(encoding="utf-8")
        self.feed(self.source)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        tag, attributes = self.tags[-1] if self.tags else ("", {})
        if attributes.get("id") == "samples" and data.strip():
            self.samples = json.loads(data)
        elif tag not in ("script", "style"):
            self.pieces.append(data)

    def all(self, name, attribute):
        return [attributes.get(attribute) for tag, attributes in self.tags if tag == name]
