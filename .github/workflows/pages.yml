# Publishes the book. In the repository's settings, set Pages to deploy from the branch gh-pages.
# It is a branch, and not an artifact, so that Colab can open the notebooks in it.
name: pages

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: write

concurrency: pages

jobs:
  publish:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make book
      - run: pipx run ghp-import --no-jekyll --no-history --force --push _build/html
        env:
          GIT_COMMITTER_NAME: github-actions[bot]
          GIT_COMMITTER_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
