"""The routes under /v1/people/{user}."""

from datetime import UTC, datetime
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic_core import to_json

from traitveil.service import choices, responses, views
from traitveil.service.credentials import Credentials
from traitveil.service.guard import PAGE
from traitveil.service.ledger import Ledger
from traitveil.service.previewing import Previewer
from traitveil.service.requests import Name, NewCloak, NewFootprints, NewLink, PathId

_PERSON = "/v1/people/{user}"
_CLOAK = _PERSON + "/cloaks/{trait}/{value}"


def add_person_routes(app: FastAPI, ledger: Ledger, credentials: Credentials) -> None:
    previewer = Previewer(ledger)

    @app.get(_PERSON + "/inferences", response_model=responses.Inferences)
    async def inferences(user: PathId) -> Response:
        """Each inference's score, whether the person is targeted, and why."""
        # The busiest route: with SQLite it needs no thread, and its answer is not validated a second time.
        world = await ledger.latest()
        return Response(to_json(views.inferences(world, world.person(user))), media_type="application/json")

    @app.get(_PERSON + "/cloaks", response_model=responses.Cloaks)
    def list_cloaks(user: PathId) -> Any:
        """The person's cloaks, what each hides now, and the items that they keep."""
        world = ledger.current()
        return views.cloaks(world, world.person(user))

    @app.put(_CLOAK, response_model=responses.Cloak)
    def cloak(user: PathId, trait: Name, value: Name, body: NewCloak | None = None) -> Any:
        """Switch an inference off. From now on the cloak tightens itself whenever it has to."""
        method = (body or NewCloak()).method
        person = choices.switch_off(ledger, user, trait, value, method, previewer.grouping(method))
        return views.cloak_view(ledger.world, person, person.cloaks[-1])

    @app.delete(_CLOAK, status_code=204)
    def withdraw(user: PathId, trait: Name, value: Name) -> None:
        """Switch an inference back on. It is not an error if it was on."""
        choices.switch_on(ledger, user, trait, value)

    @app.get(_CLOAK + "/preview", response_model=responses.Preview)
    def preview(user: PathId, trait: Name, value: Name) -> Any:
        """What each method would hide, and what that would cost other inferences and recommendations."""
        world = ledger.current()
        return previewer.preview(world, world.person(user), world.served(trait, value))

    @app.put(_PERSON + "/kept/{item}", response_model=responses.Cloaks)
    def keep(user: PathId, item: PathId) -> Any:
        """Never hide this footprint. Cloaks hide others in its place, or else the inference is withheld."""
        person = choices.keep(ledger, user, item, True)
        return views.cloaks(ledger.world, person)

    @app.delete(_PERSON + "/kept/{item}", response_model=responses.Cloaks)
    def stop_keeping(user: PathId, item: PathId) -> Any:
        """Let cloaks hide this footprint again."""
        person = choices.keep(ledger, user, item, False)
        return views.cloaks(ledger.world, person)

    @app.post(_PERSON + "/footprints", response_model=responses.Inferences)
    def add_footprints(user: PathId, body: NewFootprints) -> Any:
        """Record new activity, for a person old or new. Safe to repeat. Needs the platform's token."""
        person = choices.record(ledger, user, map(str, body.items))
        world = ledger.world
        return views.inferences(world, world.people.get(user, person))

    @app.post(_PERSON + "/links", response_model=responses.Link)
    def make_link(user: PathId, request: Request, body: NewLink | None = None) -> Any:
        """A signed link to the person's page, which opens only their data. Needs the platform's token."""
        token, expires = credentials.link_for(ledger.current().person(user).user, (body or NewLink()).seconds)
        url = f"{str(request.base_url).rstrip('/')}{PAGE}?link={token}"
        return {"url": url, "token": token, "expires": datetime.fromtimestamp(expires, UTC)}

    @app.get(_PERSON, response_model=responses.Everything)
    def export(user: PathId) -> Any:
        """All that the service holds on the person."""
        world = ledger.current()
        return views.everything(world, world.person(user))

    @app.delete(_PERSON, status_code=204)
    def erase(user: PathId) -> None:
        """Erase the person. The filter then drops their rows until new footprints are posted for them."""
        choices.erase(ledger, user)
