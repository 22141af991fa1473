"""Real Git repositories."""

import subprocess


def git(folder, *words):
    identity = ["-c", "user.name=T", "-c", "user.email=t@example.invalid"]
    done = subprocess.run(["git", *identity, *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def make_repository(product, **files):
    """The workspace, with one commit on main. Commands that the product runs can commit too."""
    (product.user / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.invalid\n")
    for name, content in (files or {"a": "1\n"}).items():
        product.write(name, content)
    git(product.workspace, "init", "-q", "-b", "main")
    git(product.workspace, "add", "-A")
    git(product.workspace, "commit", "-qm", "base")
    return product.workspace


def linked_trees(repository):
    rows = git(repository, "worktree", "list", "--porcelain").splitlines()
    return [row.removeprefix("worktree ") for row in rows if row.startswith("worktree ")][1:]
