"""The page's routes. All HTML comes from templates that escape, so that users' text stays text."""

import math
import secrets
from typing import Any

import flask

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.live import access, actions
from gpenv.live.desk import Desk
from gpenv.plants.plant import units_by_name

_PARTS = ("progress", "alerts", "activity", "proposal", "courses", "best", "rows")
_LARGEST_REQUEST = 1_000_000  # bytes, which hold several of the longest traces
_POLICY = "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"


def _number(value: Any, digits: int = 6) -> str:
    if isinstance(value, str):
        return value
    return "–" if value is None or not math.isfinite(value) else f"{value:.{digits}g}"


def _facts(desk: Desk) -> dict[str, Any]:
    """What the templates know. A proposal is shown once `ask` has confirmed it, or while a drive is at it."""
    snapshot, activity = desk.snapshot, desk.activity
    answer = None if activity else desk.answer
    proposal = snapshot.proposal if activity else answer
    return {
        "title": desk.campaign.directory.resolve().name,
        "snapshot": snapshot,
        "plant": snapshot.plant,
        "units": units_by_name(snapshot.plant),
        "has_bench": desk.pilot is not None,
        "activity": activity,
        "faults": desk.faults,
        "answer": answer,
        "proposal": proposal if proposal and proposal["id"] is not None else None,
        "best": desk.best,
    }


def _state(desk: Desk) -> dict[str, Any]:
    """What the script needs: the HTML of each part, and the keys by which it sees that more has changed."""
    desk.is_watched = True
    facts = _facts(desk)
    snapshot, proposal, activity = facts["snapshot"], facts["proposal"], facts["activity"]
    is_done = bool(facts["answer"] and facts["answer"]["done"])
    return {
        "parts": {name: flask.render_template(f"{name}.html", **facts) for name in _PARTS},
        "plant": repr(snapshot.plant),
        "basis": snapshot.basis,
        "region": [snapshot.version, desk.best and desk.best.basis],
        "id": proposal["id"] if proposal and not activity else None,
        "is_driven": activity is not None,
        "is_done": is_done,
        "offers": {
            "start": activity in ("paused", "pausing") or (activity is None and not is_done),
            "pause": activity == "measuring",
            "home": activity not in ("going home", "driven by another program"),
        },
    }


def _form() -> actions.Form:
    form = flask.request.get_json()
    if not isinstance(form, dict) or not all(isinstance(text, str) for text in form.values()):
        raise GpenvError("A request must hold the fields of a form, as texts.")
    return form


def make_app(desk: Desk, token: str) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST
    app.jinja_env.filters["number"] = _number

    @app.before_request
    def admit() -> flask.Response | None:
        flask.g.nonce = secrets.token_urlsafe()
        if access.is_admitted(flask.request, token):
            return None
        return flask.Response("Open the whole address that gpenv has printed.", 403, mimetype="text/plain")

    @app.after_request
    def harden(response: flask.Response) -> flask.Response:
        own = f"'nonce-{flask.g.nonce}'"
        policy = f"{_POLICY}; frame-ancestors 'none'; script-src {own}; style-src {own}"
        response.headers.update({"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"})
        response.headers.update({"Cache-Control": "no-store", "Referrer-Policy": "same-origin"})
        return response

    @app.errorhandler(GpenvError)
    def refuse(error: GpenvError) -> tuple[dict[str, Any], int]:
        return {"message": str(error), "field": getattr(error, "field", None)}, 400

    @app.get("/")
    def page() -> bytes:
        html = flask.render_template("page.html", state=_state(desk), **_facts(desk))
        return html.encode(errors="replace")  # a note or a folder's name may hold what is not Unicode

    @app.get("/state")
    def state() -> dict[str, Any]:
        return _state(desk)

    @app.get("/region")
    def region() -> dict[str, Any]:
        snapshot, asked = desk.snapshot, flask.request.args
        snapshot.replay.state.require_settings("A safe region")
        last = len(snapshot.plant.inputs) - 1
        across, up = (checks.whole(axis, asked.get(axis, 0, int), 0, last) for axis in ("across", "up"))
        found = desk.advisor.region(snapshot, desk.best, across, up)
        return {"html": found and flask.render_template("region.html", region=found, **_facts(desk))}

    @app.post("/is-safe")
    def is_safe() -> dict[str, Any]:
        snapshot = desk.refresh()
        verdict = desk.advisor.verdict(snapshot, actions.setting(snapshot.plant, _form()))
        return {"html": flask.render_template("verdict.html", verdict=verdict, **_facts(desk)), "basis": snapshot.basis}

    @app.post("/<name>")
    def act(name: str) -> dict[str, Any]:
        outcome = actions.ACTIONS[checks.choice("action", name, actions.ACTIONS)](desk, _form())
        desk.refresh()
        return outcome._asdict()

    return app
