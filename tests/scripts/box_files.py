"""Photos with boxes, in each layout. A photo is its image, its boxes as corners, and their labels."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from tests.specs import spec

COLOURS = {"red": (255, 0, 0), "blue": (0, 0, 255)}


def drawn_photos(count, seed=0, size=None):
    """Each has a red box on the left, or a blue one on the right, or both, on grey."""
    dice, photos = np.random.RandomState(seed), []
    for _ in range(count):
        width, height = size or dice.randint(40, 90, 2)
        pixels, boxes = np.full((height, width, 3), 90, "uint8"), []
        labels = [["red"], ["blue"], ["red", "blue"]][dice.randint(3)]
        for label in labels:
            across, down = dice.randint(width // 4, width // 2 - 1), dice.randint(height // 4, height // 2)
            left = dice.randint(width // 2 - across) + width // 2 * (label == "blue")
            top = dice.randint(height - down)
            pixels[top : top + down, left : left + across] = COLOURS[label]
            boxes.append([int(side) for side in (left, top, left + across, top + down)])
        photos.append((Image.fromarray(pixels), boxes, labels))
    return photos


def save_photo(image, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path, exif=image.getexif())
    return str(path)


def listed(photos, folder="photos"):
    return [
        {"image": save_photo(image, f"{folder}/{at}.png"), "boxes": boxes, "labels": labels}
        for at, (image, boxes, labels) in enumerate(photos)
    ]


def write_coco(file, folder, photos):
    ids, content = {"red": 7, "blue": 3}, {"images": [], "annotations": []}
    for at, (image, boxes, labels) in enumerate(photos):
        save_photo(image, f"{folder}/{at}.png")
        content["images"].append(
            {"id": 100 + at, "file_name": f"{at}.png", "width": image.width, "height": image.height}
        )
        for (left, top, right, bottom), label in zip(boxes, labels, strict=True):
            box = {
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
                "iscrowd": 0,
            }
            place = {"id": len(content["annotations"]) + 1, "image_id": 100 + at, "category_id": ids[label]}
            content["annotations"].append(place | box)
    content["categories"] = [{"id": id, "name": name} for name, id in ids.items()]
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(json.dumps(content))
    return content


def write_voc(folder, photos, split=None):
    stems = [f"{split or 'photo'}{at:02}" for at in range(len(photos))]
    for name in ("Annotations", "ImageSets/Main"):
        Path(folder, name).mkdir(parents=True, exist_ok=True)
    for stem, (image, boxes, labels) in zip(stems, photos, strict=True):
        save_photo(image, f"{folder}/JPEGImages/{stem}.png")
        sides = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
        part = f"<part><name>hand</name><bndbox>{sides.format(1, 1, 3, 3)}</bndbox></part>"
        objects = (
            f"<object>{part}<name>{label}</name><bndbox>{sides.format(*box)}</bndbox></object>"
            for box, label in zip(boxes, labels, strict=True)
        )
        size = f"<size><width>{image.width}</width><height>{image.height}</height></size>"
        Path(folder, f"Annotations/{stem}.xml").write_text(f"<annotation>{size}{''.join(objects)}</annotation>")
    if split:
        Path(folder, f"ImageSets/Main/{split}.txt").write_text("\r\n".join(stems))


def write_yolo(folder, photos, split):
    Path(folder, "labels", split).mkdir(parents=True, exist_ok=True)
    Path(folder, "data.yaml").write_text("names:\n  0: red\n  1: blue\n")
    for at, (image, boxes, labels) in enumerate(photos):
        save_photo(image, f"{folder}/images/{split}/{at:02}.png")
        corners = np.reshape(boxes, (-1, 2, 2)) / image.size
        lines = (
            " ".join(map(str, [list(COLOURS).index(label), *own.mean(0), *(own[1] - own[0])]))
            for own, label in zip(corners, labels, strict=True)
        )
        Path(folder, f"labels/{split}/{at:02}.txt").write_text("\n".join(lines))


def box_spec(source='table("rows.jsonl")', boxes="", fit="stretch", more="", **sections):
    fields = f'input photo = image("image", shape=(48, 64, 3), fit="{fit}", rescale=1 / 255)'
    fields += f'; output things = boxes("boxes", labels="labels", of=photo, classes=["red", "blue"], most=2{boxes})'
    model = 'repeat 2 {; Conv2D(8, 3, strides=2, padding="same", activation="relu"); }; detector(things, width=16)'
    return spec(fields, dataset=f"source = {source}; batch = 8; {more}", **{"model": model} | sections)
