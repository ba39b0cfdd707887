"""OpenAI's chat completions, on the loopback. Nothing that passes through is logged."""

from __future__ import annotations

import contextlib
import hmac
import itertools
import json
import logging
import time
import uuid
from collections.abc import Generator, Iterator
from typing import Any

import flask
import pydantic
from werkzeug import exceptions, serving

import tercet
from tercet.chat._assistant import Assistant, Usage
from tercet.chat._request import Request

HOST = "127.0.0.1"
MOST_REQUEST_BYTES = 4 << 20

Json = dict[str, Any]


def serve(assistant: Assistant, port: int, key: str | None) -> None:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = serving.make_server(HOST, port, application(assistant, key), threaded=True)
    print(f"Serving '{assistant.name}' at http://{HOST}:{server.port}/v1", flush=True)
    server.serve_forever()


def application(assistant: Assistant, key: str | None) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    # Checking the host's name, and asking for JSON, keeps web pages out.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=MOST_REQUEST_BYTES)
    for kind in (tercet.Error, pydantic.ValidationError, exceptions.HTTPException):
        app.register_error_handler(kind, _failure)
    model = {"id": assistant.name, "object": "model", "created": 0, "owned_by": "tercet"}

    @app.before_request
    def check_key() -> None:
        given = flask.request.headers.get("Authorization", "")
        if key and not hmac.compare_digest(given.encode(), f"Bearer {key}".encode()):
            raise exceptions.Unauthorized("the API key is not the one in TERCET_CHAT_KEY")

    @app.get("/v1/models")
    def models() -> Json:
        return {"object": "list", "data": [model]}

    @app.get(f"/v1/models/{assistant.name}")
    def one_model() -> Json:
        return model

    @app.post("/v1/chat/completions")
    def complete() -> Json | flask.Response:
        request, usage = Request.model_validate(flask.request.get_json()), Usage()
        messages = [turn.message() for turn in request.messages]
        pieces = assistant.answer(messages, usage, **request.options())
        head = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": assistant.name,
        }
        if not request.stream:
            return _whole(head, "".join(pieces), usage)
        counted = bool(request.stream_options and request.stream_options.include_usage)
        # The status waits for the first token, so that a refusal has its own.
        chunks = _chunks(head, itertools.chain([next(pieces)], pieces), usage, counted)
        return flask.Response(_events(chunks, pieces), mimetype="text/event-stream")

    return app


def _counts(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }


def _whole(head: Json, text: str, usage: Usage) -> Json:
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "message": message, "finish_reason": usage.finish_reason}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": _counts(usage)}


def _chunks(head: Json, pieces: Iterator[str], usage: Usage, counted: bool) -> Iterator[Json]:
    head = {**head, "object": "chat.completion.chunk"}

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk({"role": "assistant", "content": ""})
    yield from (chunk({"content": piece}) for piece in pieces if piece)
    yield chunk({}, usage.finish_reason)
    if counted:
        yield {**head, "choices": [], "usage": _counts(usage)}


def _events(chunks: Iterator[Json], answer: Generator[str, None, None]) -> Iterator[str]:
    """A caller that leaves closes this, which ends the job."""
    with contextlib.closing(answer):
        try:
            yield from (f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
        except tercet.Error as error:
            yield f"data: {json.dumps(_failure(error)[0])}\n\n"
    yield "data: [DONE]\n\n"


def _failure(error: Exception) -> tuple[Json, int]:
    message, status = str(error), 400
    if isinstance(error, pydantic.ValidationError):
        first = error.errors()[0]
        message = f"{'.'.join(map(str, first['loc'])) or 'the body'}: {first['msg']}"
    elif isinstance(error, exceptions.HTTPException):
        message, status = error.description or message, error.code or status
    elif isinstance(error, tercet.IntegrityError):
        status = 424  # Clients would silently retry one from 500 up.
    elif not isinstance(error, tercet.RefusedError):
        status = 403 if isinstance(error, tercet.DeniedError) else 503
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}, status
