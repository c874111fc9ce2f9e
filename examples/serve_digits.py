"""The digit classifier as a web service. Its calls run side by side, on one copy of the weights.

    pip install fastapi uvicorn && uvicorn --app-dir examples serve_digits:app

Then open http://127.0.0.1:8000/docs, or post {"pixels": [[0, 0.5, ...], ...]}, eight rows of eight, to /digit.
"""

import os
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Field

import pte

Pixel = Annotated[float, Field(ge=0, le=1)]
Row = Annotated[list[Pixel], Field(min_length=8, max_length=8)]


class Image(BaseModel):
    pixels: Annotated[list[Row], Field(min_length=8, max_length=8)]


class Reading(BaseModel):
    digit: int
    probability: float


@asynccontextmanager
async def lifespan(app):
    # A call for each core, on one thread each, gives the most answers a second.
    options = {
        "concurrency": os.cpu_count() or 1,
        "threads": 1,
        "timeout": 1,
        "cache": os.environ.get("PTE_CACHE") or None,
    }
    with pte.load(Path(__file__).with_name("digits.pte"), **options) as app.state.model:
        yield


app = FastAPI(title="Digits", lifespan=lifespan)


# Not `async`: FastAPI then calls it on a thread of its pool, and the engine lets go of the GIL.
@app.post("/digit")
def read_digit(image: Image) -> Reading:
    try:
        ((probabilities,),) = app.state.model(np.array([[image.pixels]], np.float32))
    except pte.TimedOut as error:
        raise HTTPException(503, str(error)) from error
    return Reading(digit=probabilities.argmax(), probability=probabilities.max())
