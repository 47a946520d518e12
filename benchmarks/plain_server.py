"""The server that a user would write round a model: python benchmarks/plain_server.py MODEL PORT def|async"""

import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

import arnlu

app, model = FastAPI(), arnlu.load(sys.argv[1])


class Body(BaseModel):
    rows: list[dict]


def predict(body: Body):
    return {"rows": model.predict(body.rows)}


async def predict_on_the_loop(body: Body):
    return predict(body)


app.post("/predict")(predict if sys.argv[3] == "def" else predict_on_the_loop)
model.predict(["play some jazz by miles davis"])
uvicorn.run(app, port=int(sys.argv[2]), log_level="warning")
