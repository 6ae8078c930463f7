"""Embeds the column `text` of a Parquet file with MiniLM, through Ray Data.

Usage: embed.py TEXTS.parquet OUT_FOLDER [--address HOST:PORT] [--actors N] [--cpus N]

Without an address, Ray starts on this machine. On a cluster, every node must reach both paths.
"""

import argparse
import os

import ray
from minilm import Embedder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("texts")
    parser.add_argument("out")
    parser.add_argument("--address", default="local")
    parser.add_argument("--actors", type=int, help="by default, as many as there is room for")
    parser.add_argument("--cpus", type=int, default=1, help="of each actor")
    args = parser.parse_args()

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(args.address)
    embeddings = ray.data.read_parquet(args.texts).map_batches(
        Embedder,
        batch_size=32,
        compute=ray.data.ActorPoolStrategy(size=args.actors),
        num_cpus=args.cpus,
    )
    embeddings.write_parquet(args.out)


if __name__ == "__main__":
    main()
