"""Train a small PyTorch model on sequences of varying length, stop in mid-epoch, and resume with the same result.

pip install torch torchdata
"""

import warnings
from itertools import islice

import numpy as np
import torch
from torchdata.stateful_dataloader import StatefulDataLoader

import lighttfr
from lighttfr.torch import StreamingDataset

# torchdata 0.11 calls a function that PyTorch has since deprecated.
warnings.filterwarnings("ignore", "'set_vital' is deprecated")

CLASSES, WORDS, EPOCHS = 4, 40, 3


def write_data():
    """Each class favours ten of the words. The files are sorted by class, as collected data often is."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(CLASSES), 500)
    odds = np.where(np.arange(WORDS) % CLASSES == np.arange(CLASSES)[:, None], 0.07, 0.01)
    tokens = [rng.choice(WORDS, rng.integers(5, 30), p=odds[label]) for label in labels]
    lighttfr.save("words.tfrecord", {"tokens": tokens, "label": labels}, shards=4)


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(WORDS, 16)
        self.output = torch.nn.Linear(16, CLASSES)

    def forward(self, batch):
        mask = batch["tokens:mask"][..., None]
        return self.output((self.embedding(batch["tokens"]) * mask).sum(1) / mask.sum(1))


class Run:
    """All that a training process holds."""

    def __init__(self):
        torch.manual_seed(0)
        self.model = Classifier()
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=0.02)
        self.stream = StreamingDataset("words@4", batch_size=50, shuffle=1000, seed=0, pad=0)
        self.loader = StatefulDataLoader(self.stream, batch_size=None)
        self.epoch = 0

    def steps(self):
        """Train to the end, and pause after each step."""
        while self.epoch < EPOCHS:
            self.stream.set_epoch(self.epoch)
            for batch in self.loader:
                loss = torch.nn.functional.cross_entropy(self.model(batch), batch["label"])
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                yield loss.item()
            self.epoch += 1

    def save(self, path):
        parts = {"model": self.model, "optimizer": self.optimizer, "loader": self.loader}
        torch.save({name: part.state_dict() for name, part in parts.items()} | {"epoch": self.epoch}, path)

    def load(self, path):
        checkpoint = torch.load(path)
        self.model.load_state_dict(checkpoint["model"])
        self.optimizer.load_state_dict(checkpoint["optimizer"])
        self.loader.load_state_dict(checkpoint["loader"])
        self.epoch = checkpoint["epoch"]


def main():
    write_data()
    unbroken = Run()
    losses = list(unbroken.steps())
    print(f"in {len(losses)} steps the loss fell from {losses[0]:.2f} to {losses[-1]:.2f}")
    assert losses[-1] < losses[0] / 4

    stopped = Run()
    done = len(list(islice(stopped.steps(), 55)))
    stopped.save("checkpoint.pt")

    resumed = Run()
    resumed.load("checkpoint.pt")
    print(f"stopped after {done} steps, in epoch {resumed.epoch}, and resumed for {len(list(resumed.steps()))} more")
    assert all(map(torch.equal, resumed.model.parameters(), unbroken.model.parameters()))
    print("the weights are those of the unbroken run")


if __name__ == "__main__":
    main()
