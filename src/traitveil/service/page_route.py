"""The page for one person: a single document that asks for nothing but this service's API."""

import secrets

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from traitveil.service.guard import PAGE


def add_page_route(app: FastAPI) -> None:
    template = Environment(loader=PackageLoader("traitveil.service", "page"), autoescape=True).get_template("page.html")

    @app.get(PAGE, include_in_schema=False)
    def page(request: Request) -> HTMLResponse:
        nonce = secrets.token_urlsafe(16)
        policy = (
            f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
            "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )
        html = template.render(user=request.scope["person"], nonce=nonce)
        return HTMLResponse(html, headers={"content-security-policy": policy})
