"""COCO annotations as shards, with the feature names of TensorFlow's Object Detection API.

python examples/detection.py annotations/instances_val2017.json val2017 out/val.tfrecord

Without arguments, it makes a tiny dataset and converts that.
"""

import hashlib
import json
import os
import struct
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np

import lighttfr


def read_items(annotations, folder):
    """An item for each image: its file, its entry and its objects. Items go to the workers, so they stay small."""
    coco = json.loads(Path(annotations).read_text(encoding="utf-8"))
    names = {category["id"]: category["name"] for category in coco["categories"]}
    objects = defaultdict(list)
    for annotation in coco["annotations"]:
        kept = {key: annotation.get(key, 0) for key in ("bbox", "category_id", "iscrowd", "area")}
        objects[annotation["image_id"]].append(kept | {"name": names[annotation["category_id"]]})
    return [(Path(folder, image["file_name"]), image, objects[image["id"]]) for image in coco["images"]]


def make_example(item):
    path, image, objects = item
    encoded = path.read_bytes()
    # COCO has a corner and a size in pixels. The API has two corners, as fractions of the image.
    x, y, width, height = np.array([entry["bbox"] for entry in objects], float).reshape(-1, 4).T
    xmin, xmax = np.clip([x, x + width], 0, image["width"]) / image["width"]
    ymin, ymax = np.clip([y, y + height], 0, image["height"]) / image["height"]
    return {
        "image/encoded": encoded,
        "image/format": "png" if encoded.startswith(b"\x89PNG") else "jpeg",
        "image/filename": image["file_name"],
        "image/source_id": str(image["id"]),
        "image/key/sha256": hashlib.sha256(encoded).hexdigest(),
        "image/height": image["height"],
        "image/width": image["width"],
        "image/object/bbox": {"xmin": xmin, "xmax": xmax, "ymin": ymin, "ymax": ymax},
        "image/object/class/label": np.array([entry["category_id"] for entry in objects], np.int64),
        "image/object/class/text": np.array([entry["name"] for entry in objects], str),
        "image/object/is_crowd": np.array([entry["iscrowd"] for entry in objects], np.int64),
        "image/object/area": np.array([entry["area"] for entry in objects], np.float32),
    }


def make_tiny_dataset():
    """Six black images of 40 by 20 pixels, with up to two boxes each."""
    header, rows = struct.pack(">IIBBBBB", 40, 20, 8, 0, 0, 0, 0), bytes(41 * 20)
    png = b"\x89PNG\r\n\x1a\n"
    for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"):
        png += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    os.makedirs("tiny", exist_ok=True)
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]}
    for number in range(6):
        Path(f"tiny/{number}.png").write_bytes(png)
        coco["images"].append({"id": number, "file_name": f"{number}.png", "width": 40, "height": 20})
        for box in range(number % 3):
            annotation = {"image_id": number, "category_id": box + 1, "bbox": [10 * box, 5, 20, 10], "area": 200}
            coco["annotations"].append(annotation)
    Path("tiny/instances.json").write_text(json.dumps(coco))
    return "tiny/instances.json", "tiny", "shards/train.tfrecord"


if __name__ == "__main__":
    annotations, folder, target = sys.argv[1:] or make_tiny_dataset()
    items = read_items(annotations, folder)
    # `plain` gives the classic record, with no features but those above.
    paths = lighttfr.build(target, items, make_example, shards=2, workers=2, resume=True, plain=True)
    print(f"{lighttfr.count(paths)} images in", *paths)
