name: Live skills endpoints

on: workflow_dispatch

permissions:
  contents: read

jobs:
  live:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.11"
      - run: uv run nox -s "tests(skills)" -- -k live
        env:
          HAGICODE_REAL_ONLINE_API_TESTS: "1"
          GITHUB_TOKEN: ${{ github.token }}
