"""Serves the model beside this file: `python app.py --port 8000`."""

import argparse
import asyncio
import importlib
import json
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response

MOST_BODY_BYTES = 16 * 2**20
SMALL_BODY_BYTES = (
    1024  # larger ones get a thread, so that the server stays free to answer
)
MOST_CONNECTIONS = 128  # as each may hold a body. More get a 503.


def json_reply(status: int, content: object) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


def reply_to(body: bytearray, served: Any) -> Response:
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        return json_reply(400, {"detail": f"The body is not JSON: {error}."})
    rows = request.get("rows") if isinstance(request, dict) else None
    if not isinstance(rows, list):
        return json_reply(422, {"detail": 'The body must be {"rows": [{...}]}.'})
    if len(rows) > served.most_rows:
        return json_reply(413, {"detail": f"Send {served.most_rows:,} rows at most."})
    try:
        return json_reply(200, served.answer(rows))
    except ValueError as error:
        return json_reply(422, {"detail": str(error), **vars(error)})


async def body_within_limit(request: Request) -> bytearray | None:
    if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        return None
    body = bytearray()
    async for part in request.stream():  # which may have stated no length
        body += part
        if len(body) > MOST_BODY_BYTES:
            return None
    return body


def make_app() -> FastAPI:
    served = importlib.import_module("predictor").load()
    app = FastAPI(openapi_url=None)
    turn = asyncio.Lock()  # one request at a time, as onnxruntime uses every core

    @app.post("/predict")
    async def predict(request: Request) -> Response:
        if (body := await body_within_limit(request)) is None:
            return json_reply(
                413, {"detail": f"Send {MOST_BODY_BYTES:,} bytes at most."}
            )
        async with turn:
            if len(body) <= SMALL_BODY_BYTES:
                return reply_to(body, served)
            return await asyncio.to_thread(reply_to, body, served)

    @app.get("/health")
    async def health() -> Response:
        return json_reply(200, {"status": "ready"})

    return app


def serve_forever() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    flags = parser.parse_args()
    uvicorn.run(
        make_app(),
        host=flags.host,
        port=flags.port,
        limit_concurrency=MOST_CONNECTIONS,
        access_log=False,
    )
