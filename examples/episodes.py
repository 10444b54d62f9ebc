"""Records a few episodes of a simulated robot arm as an RLDS dataset, and reads them back.

python examples/episodes.py [FOLDER]

With TensorFlow Datasets installed, `tfds.builder_from_directory(FOLDER)` opens the same folder.
"""

import sys

import numpy as np

import lighttfr

folder = sys.argv[1] if len(sys.argv) > 1 else "reach/1.0.0"
TARGETS = {"cup": np.float32([0.4, 0.1, 0.2]), "drawer": np.float32([-0.3, 0.5, 0.0])}
rng = np.random.default_rng(0)


def record_episode(number):
    """The gripper moves towards a target until it is there."""
    target = list(TARGETS)[number % len(TARGETS)]
    position = rng.uniform(-1, 1, 3).astype(np.float32)
    steps = []
    while not (steps and steps[-1]["is_last"]):
        action = np.clip(TARGETS[target] - position, -0.1, 0.1)
        has_arrived = bool(np.abs(action).max() < 0.01)
        steps.append(
            {
                "observation": {"position": position, "depth": rng.integers(0, 4000, (8, 8), np.uint16)},
                "language_instruction": f"reach the {target}",
                "action": action,
                "reward": np.float32(has_arrived),
                "discount": np.float32(1),
                "is_first": not steps,
                "is_last": has_arrived,
                "is_terminal": has_arrived,
            }
        )
        position = position + action
    return {"steps": steps, "episode_metadata": {"episode_id": number, "target": target}}


# Episodes are taken one at a time, so they need not all fit into memory.
lighttfr.tfds.save(
    folder,
    {"train": map(record_episode, range(8)), "val": map(record_episode, range(8, 10))},
    name="reach",
    steps="steps",
    classes={"episode_metadata/target": list(TARGETS)},
)

episodes = lighttfr.tfds.load(folder, "train[:50%]+val")
targets = episodes.class_names["episode_metadata/target"]
for episode in episodes:
    number, target = episode["episode_metadata/episode_id"], targets[episode["episode_metadata/target"]]
    print(f"episode {number} reaches the {target} with actions of shape {episode['steps/action'].shape}")
