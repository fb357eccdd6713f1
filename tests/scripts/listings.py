"""A small made-up table of homes, and specs that name its columns."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from tests.specs import spec

CITIES = ["Oslo", "Lima", "Pune", "Köln"]
FACTS = 'input facts = numbers(["area", "rooms"]); input city = category("city", size=5)'
PRICE = 'output price = number("price", transform="log", metrics=["mae"])'
SOLD = 'output sold = label("sold", classes=["no", "yes"], weight=0.3, metrics=["auc"])'
BODY = 'Concatenate()([facts, Embedding(city.size, 3)(city)]); Dense(8, activation="tanh")'
HEADS = 'return {"price": Dense(1)(x), "sold": Dense(1)(x)}'
TABLE = 'source = table("homes.csv", id="id"); validation = split(0.2, by="order"); batch = 16'


def homes(count=100, path="homes.csv", seed=0):
    random = np.random.RandomState(seed)
    area, city = random.uniform(30, 200, count).round(1), random.choice(4, count, p=[0.5, 0.3, 0.15, 0.05])
    frame = pd.DataFrame({"id": np.arange(count) + 500, "area": area, "rooms": random.randint(1, 6, count)})
    frame["city"], frame["heating"] = np.take(CITIES, city), random.choice(["gas", "wood"], count)
    frame["listed"] = (np.datetime64("2019-12-25") + random.randint(0, 900, count)).astype(str)
    frame["price"] = (area * (1 + city) * 1000 * random.lognormal(0, 0.1, count)).round()
    frame["sold"] = np.where(area + random.normal(0, 30, count) < 110, "yes", "no")
    frame["trust"] = random.uniform(0.2, 3, count).round(2)
    if path:
        frame.to_csv(path, index=False)
    return frame


def save_photos(frame, folder="photos"):
    """Brighter for a home that was sold."""
    Path(folder).mkdir(exist_ok=True, parents=True)
    for row in frame.itertuples():
        pixels = np.random.RandomState(row.id).randint(0, 120, (12, 18, 3)) + 120 * (row.sold == "yes")
        Image.fromarray(pixels.astype("uint8")).save(f"{folder}/{row.id}.png")


def named(top=f"{FACTS}; {PRICE}; {SOLD}", *, dataset=TABLE, model=f"{BODY}; {HEADS}", **more):
    return spec(top, dataset=dataset, model=model, **more)
