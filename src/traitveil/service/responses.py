"""What the service answers, for the OpenAPI description."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from traitveil.service.requests import Method, Row


class Refusal(BaseModel):
    detail: str


class Health(BaseModel):
    status: Literal["ok"]


class Item(BaseModel):
    item: str
    title: str


class Reason(Item):
    weight: float


class Footprint(Item):
    hidden: bool


class Named(BaseModel):
    trait: str
    value: str


class Standing(BaseModel):
    score: float | None = Field(description="Of the footprints that a model may see; null if withheld")
    percentile: float | None
    targeted: bool


class Inference(Standing, Named):
    status: Literal["targeted", "not targeted", "cloaked", "withheld"]
    threshold: float
    reason: str | None = Field(description="Why it is withheld")
    why: list[Reason] = Field(description="The visible footprints that raise the score most")


class Inferences(BaseModel):
    user: str
    visible: int
    hidden: int
    inferences: list[Inference]


class Cloak(Named):
    method: Method
    status: Literal["cloaked", "withheld"]
    reason: str | None
    hidden: list[Item]
    groups: list[str] = Field(description="The topics or categories that are hidden whole")


class Cloaks(BaseModel):
    user: str
    cloaks: list[Cloak]
    kept: list[Item]


class Everything(Cloaks):
    traits: dict[str, str]
    footprints: list[Footprint]
    inferences: list[Inference]


class Shift(Named):
    before: Standing
    after: Standing


class Recommendations(BaseModel):
    unchanged: int
    lost: list[Item]
    gained: list[Item]


class Option(Cloak):
    topics: dict[str, list[str]] = Field(description="The top titles of each hidden group")
    inference: Shift
    other_inferences: list[Shift]
    recommendations: Recommendations


class Preview(BaseModel):
    user: str
    footprints: int
    methods: list[Option]


class Link(BaseModel):
    url: str = Field(description="The person's page")
    token: str = Field(description="The same credential, to send as a bearer token")
    expires: datetime


class Withheld(Named):
    user: str


class Filtered(BaseModel):
    rows: list[Row]
    dropped: int
    withheld: list[Withheld] = Field(description="Inferences that must not be drawn, whatever the rows say")


class Model(Named):
    source: Literal["fitted", "weights"]
    items: int
    quantile: float | None
    threshold: float


class Models(BaseModel):
    models: list[Model]


class Imported(BaseModel):
    imported: int
    of_erased_people: int = Field(description="Left out")
    for_other_inferences: int = Field(description="These hide what they hid, but cannot tighten themselves")
    without_their_friends: int = Field(description="The service reads no graph, so it keeps only their items")
