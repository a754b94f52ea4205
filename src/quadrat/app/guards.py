"""The app answers only on loopback, only to its own page, and only to requests of a limited size."""

import flask

HOST = "127.0.0.1"
LARGEST_UPLOAD = 4 * 2**30  # a photo or a mosaic, which goes to disk as it comes
LARGEST_FILES = 2**30  # a model, a table, or outlines
LARGEST_MESSAGE = 4 * 2**20  # anything else, which is read into memory

# A report is one file, with its styles and its pictures inside it.
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guard(app: flask.Flask) -> None:
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=LARGEST_MESSAGE)
    app.before_request(_refuse_other_sites)
    app.after_request(_harden)


def _refuse_other_sites() -> None:
    request = flask.request
    origin = f"http://{request.host}"
    is_link_to_page = request.method == "GET" and request.path == "/"
    is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if (is_foreign and not is_link_to_page) or request.headers.get("Origin", origin) != origin:
        flask.abort(403, "Only Quadrat's own page may use this.")


def _harden(response: flask.Response) -> flask.Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response
