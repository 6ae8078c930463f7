"""Serves MiniLM's embeddings with Ray Serve, which gathers concurrent requests into batches.

Usage: serve.py [--address HOST:PORT] [--replicas N] [--port N]
Then:  curl --data 'A text to embed' localhost:8000
"""

import argparse
import asyncio
import os
from typing import Any

import ray
from minilm import Embedder
from ray import serve
from starlette.requests import Request

BATCH_SIZE = 32


class Embeddings:
    def __init__(self) -> None:
        self.embedder = Embedder()

    @serve.batch(max_batch_size=BATCH_SIZE, batch_wait_timeout_s=0.01)  # type: ignore[untyped-decorator]
    async def embed(self, texts: list[str]) -> list[dict[str, Any]]:
        # A run releases the GIL, so the next batch gathers meanwhile.
        batch = await asyncio.to_thread(self.embedder, {"text": texts})
        return [{"embedding": row, "batch_size": len(texts)} for row in batch["embedding"].tolist()]

    async def __call__(self, request: Request) -> Any:
        return await self.embed((await request.body()).decode(errors="replace"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--address", default="local")
    parser.add_argument("--replicas", type=int, default=1, help="of one CPU each")
    parser.add_argument("--port", type=int, default=8000)
    args = parser.parse_args()

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(args.address)
    serve.start(http_options={"host": "127.0.0.1", "port": args.port, "location": "HeadOnly"})
    deployment = serve.deployment(Embeddings).options(
        num_replicas=args.replicas,
        max_ongoing_requests=2 * BATCH_SIZE,
        ray_actor_options={"num_cpus": 1},
    )
    serve.run(deployment.bind(), blocking=True)


if __name__ == "__main__":
    main()
