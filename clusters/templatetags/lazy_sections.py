"""`{% lazy NAME ROWS %}`: a long fold's content, fetched only once somebody opens the fold.

It comes from the page's own address with `unfold=NAME`, so a view needs no code for it.
A page allows that by having `lazy` in its context; without it everything is there at once.
"""

from django import template
from django.template.base import FilterExpression, NodeList, Parser, Token
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.text import slugify

register = template.Library()

FEW = 40


class LazySection(template.Node):
    def __init__(self, name: FilterExpression, rows: FilterExpression, content: NodeList) -> None:
        self.name, self.rows, self.nodelist = name, rows, content

    def render(self, context: template.Context) -> str:
        if not context.get("lazy") or len(self.rows.resolve(context)) <= FEW:
            return self.nodelist.render(context)
        request = context.request  # type: ignore[attr-defined]
        name, query = slugify(self.name.resolve(context)), request.GET.copy()
        if query.get("unfold") == name:
            content = self.nodelist.render(context)
            return format_html('<div id="lazy-{}">{}</div>', name, content)
        query["unfold"] = name
        placeholder = {"name": name, "query": query.urlencode()}
        return render_to_string("parts/lazy_section.html", placeholder)


@register.tag
def lazy(parser: Parser, token: Token) -> LazySection:
    name, rows = map(parser.compile_filter, token.split_contents()[1:])
    content = parser.parse(["endlazy"])
    parser.delete_first_token()
    return LazySection(name, rows, content)
