"""A page's form, read from its HTML and sent back as a browser would send it."""

import json
from html import unescape
from html.parser import HTMLParser
from urllib.parse import urljoin

from django.utils.html import strip_tags


class Controls(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.values, self.buttons, self.inside = {}, [], None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name, value = attrs.get("name"), attrs.get("value") or ""
        if tag == "button":
            self.buttons.append(attrs)
        elif tag == "input" and attrs.get("type") in ("checkbox", "radio"):
            self.values |= {name: attrs.get("value", "on")} if "checked" in attrs else {}
        elif tag == "input" and name:
            self.values[name] = value
        elif tag in ("select", "textarea"):
            self.inside = tag, name
        elif tag == "option" and ("selected" in attrs or self.inside[1] not in self.values):
            self.values[self.inside[1]] = value

    def handle_data(self, data):
        if self.inside and self.inside[0] == "textarea":
            lines = data.replace("\r\n", "\n").removeprefix("\n")
            self.values[self.inside[1]] = lines.replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.inside = None


class FormPage:
    def __init__(self, client, url):
        self.client = client
        self._show(client.get(url, follow=True), url)

    def _show(self, response, url):
        self.response, self.html = response, response.content.decode()
        self.url = urljoin(url, response.redirect_chain[-1][0]) if response.redirect_chain else url
        self.text = " ".join(unescape(strip_tags(self.html)).split())
        controls = Controls(self.html)
        self.values, self.buttons = controls.values, controls.buttons

    def type(self, **values):
        """None unticks a box."""
        self.values = {k: v for k, v in (self.values | values).items() if v is not None}
        return self

    def autosave(self):
        response = self.client.post(self.url, self.values, headers={"HX-Request": "true"})
        self.url = response["HX-Replace-Url"]
        values = Controls(response.content.decode()).values
        self.values |= values | json.loads(values.get("untouched", "{}"))  # as fields.js does
        return unescape(response.content.decode())

    def press(self, name, value=None):
        button = next(
            button
            for button in self.buttons
            if button.get("name") == name and value in (None, button.get("value"))
        )
        data = self.values | {name: button.get("value", "")}
        self._show(self.client.post(self.url, data, follow=True), self.url)
        return self

    def go(self, step):
        return self.press("go", step)

    def picks(self, field):
        return [b["value"] or "" for b in self.buttons if b.get("data-fills") == f"id_{field}"]
