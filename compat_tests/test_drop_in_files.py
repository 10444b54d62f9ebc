"""Files and folders: the same results, errors and effects on the disk as under TensorFlow."""

import os
import shutil
from pathlib import Path

import pytest
from comparison import evaluator, outcome, tf

from lighttfr import compat

FILES = {"d/a.txt": b"a\r\nb\rc\n\n\xc3\xa9\0z\r", "d/.h": b"", "d/s/x": b"x", "d/[x]": b"", "f": b"hello"}
EXPRESSIONS = r"""
[G("d/a.txt").read(), G("d/a.txt", "rb").read(), G("f").read(100), G("f").read(0), G(Path("f")).read(2), G(b"f").size()]
[G("d/a.txt").readlines(), list(G("d/a.txt", "rb")), G("d/.h").readline(), G("f").next(), G("f", "rb").mode]
G("d/a.txt").read(9)
G("f").read(-2)
(f := G("f"), f.read(1), f.seek(1, 1), f.tell(), f.read(1), f.seek(-1, 2), f.read(), f.seek(5), f.read())[1:]
(f := G("f"), f.read(), f.close(), f.closed, f.read())[1:]
G("f").seek(6)
G("f").seek(-1)
G("f").seek(0, 3)
G("absent").name
G("absent").read()
G("absent").close()
G("d").read()
G("f/x").read()
G("f", "rt")
G("f", "w").read()
G("f").write("a")
G("d", "w").write("a")
G("absent/new", "w").write("a")
G("new", "w").write(1)
G("new", "w").write("left for the collector")
G("new", "w").close()
[G("new", "wb").write(np.eye(2)), G("f", "w").write(memoryview(b"a"))]
__import__("pickle").dump(np.ones(99_999), G("new", "wb"), 5)
G("new", "w").name
(f := G("new", "wb"), f.write("é\n"), f.write(b"\r\n"), f.tell(), f.flush(), f.size(), f.close())[1:]
(f := G("f", "a"), f.write(b"!"), f.tell(), f.close())[1:]
(f := G("f", "a+"), f.write("!"), f.flush(), f.read(), f.close())[1:]
(f := G("f", "r+"), f.write("!"), f.close())[1:]
(f := G("f", "w+"), f.write("!"), f.flush(), f.read(), f.close())[1:]
np.save(G("new", "wb"), np.eye(2)) or np.load(G("new", "rb"))
[g.glob(p) for p in ("d/*", "./d/*", "*", "d/**", "d/", "d/../f", "f", "d/*/", "absent/*", "f/*", "", "?", "d/?.txt")]
[g.glob(p) for p in ("d/[^a]*", "d/[!a]*", "d/[a-z]*", "d/a\\.txt", "d/\\[x\\]", "d/[x]", "d/[[]*", ["f", "d/a*"])]
[sorted(g.glob(p)) for p in ("*/*", "d/*/x", "*/s/*", "**/x", os.getcwd() + "/*", "file://" + os.getcwd() + "/f*")]
[tf.io.matching_files("d/*"), tf.io.matching_files(["f", "d/*"]), tf.io.matching_files("absent*")]
[g.exists(p) for p in ("f", "d", "", "absent", "f/x", Path("f"), b"f")] + [g.isdir(p) for p in ("f", "d", "", "absent")]
[g.listdir("d"), g.listdir("e"), list(g.walk("d")), list(g.walk("d/", False)), list(g.walk("absent"))]
g.listdir("f")
[g.stat("f").length, g.stat("f").is_directory, g.stat("d").is_directory]
g.stat("absent")
[g.join("a", "b"), g.join("gs://a", "b", "c"), g.join(Path("a"), "/b")]
[g.mkdir(p) for p in ("new", "d", "f", "")] + [g.makedirs(p) for p in ("n/e/w/", "d", "")]
g.mkdir("absent/new")
g.makedirs("f")
g.makedirs("f/x")
[g.remove("f"), g.remove("d/[x]")]
g.remove("e")
g.remove("absent")
[g.rmtree("d"), g.rmtree("f")]
g.rmtree("absent")
[g.copy("f", "new"), g.copy("f", "d/a.txt", overwrite=True)]
g.copy("f", "d/a.txt")
g.copy("absent", "new")
g.copy("f", "e", True)
g.copy("f", "absent/new")
[g.rename("d", "new"), g.rename("f", "new/a.txt", overwrite=True)]
g.rename("f", "d/a.txt")
g.rename("absent", "new")
g.rename("f", "d", True)
g.rename("e", "d", True)
[tf.io.read_file("d/a.txt"), tf.io.read_file(tf.constant("f")), tf.io.write_file("n/e/w", tf.constant("é"))]
tf.io.read_file("absent")
tf.io.read_file("d")
tf.io.read_file(tf.constant(["f"]))
tf.io.write_file("new", ["a"])
[v1.Exists(filename="f"), v1.IsDirectory(dirname="d"), v1.Glob(filename="d/a*"), v1.Stat(filename="f").length]
[v1.MkDir(dirname="m"), v1.MakeDirs(dirname="n/m"), v1.ListDirectory(dirname="n"), list(v1.Walk("n", in_order=False))]
[v1.Copy(oldpath="f", newpath="g"), v1.Rename(oldname="g", newname="h"), v1.Remove("f"), v1.DeleteRecursively("d")]
[v1.Open("f").read(), v1.FastGFile("f", "rb").read()]
list(tf.data.TextLineDataset(["d/a.txt", "f", "d/.h"]))
list(tf.data.TextLineDataset("absent"))
list(tf.data.TextLineDataset("f", "GZIP"))
Path("z").write_bytes(__import__("gzip").compress(b"a\nb", mtime=0)) and list(tf.data.TextLineDataset("z", "GZIP"))
list(tf.data.Dataset.list_files(["f", "d/*"], shuffle=False))
list(tf.data.Dataset.list_files("d/*", seed=3))
tf.data.Dataset.list_files("absent*")
"""


@pytest.mark.parametrize("code", EXPRESSIONS.strip().splitlines())
def test_expression(code, scratch, monkeypatch):
    def run(module):
        # The same folder for both, since a file system may order each folder's names in its own way.
        folder = scratch / "work"
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "e").mkdir(parents=True)
        monkeypatch.chdir(folder)
        for name, content in FILES.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(content)
        gfile = module.io.gfile
        result = outcome(evaluator(code, g=gfile, G=gfile.GFile, v1=module.compat.v1.gfile, os=os, Path=Path), module)
        return result, {path: path.is_dir() or path.read_bytes() for path in folder.rglob("*")}

    assert run(compat) == run(tf)
