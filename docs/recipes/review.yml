# For a public repository. Save it in .github/workflows, and review_bot.py in .github.
name: Review

# This event runs the base branch's workflow, with secrets. Only maintainers can set a label, so strangers cannot spend.
on:
  pull_request_target:
    types: [labeled]

permissions:
  contents: read

jobs:
  review:
    if: github.event.label.name == 'review'
    runs-on: ubuntu-24.04
    timeout-minutes: 25
    steps:
      - uses: actions/checkout@v5 # The base branch, which holds the bot.
        with:
          fetch-depth: 0
          persist-credentials: false # The agent can read .git.
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - name: Install the sandbox and the agent
        env:
          HAGICODE: ${{ vars.HAGICODE_REQUIREMENT }} # git+URL@COMMIT
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap apparmor-profiles
          sudo apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict
          pipx install uv
          uv venv "$RUNNER_TEMP/bot" && uv pip install --python "$RUNNER_TEMP/bot" "$HAGICODE"
          "$RUNNER_TEMP/bot/bin/hagicode" install claude
          "$RUNNER_TEMP/bot/bin/hagicode" check --confine
      - name: Fetch the pull request, and run nothing of it
        env:
          COMMIT: ${{ github.event.pull_request.head.sha }}
          GIT_LFS_SKIP_SMUDGE: "1"
        run: git fetch origin "$COMMIT" && git worktree add --quiet --detach "$RUNNER_TEMP/checkout" "$COMMIT"
      - name: Review
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          MODEL: ${{ vars.MODEL }}
          MODEL_URL: https://api.anthropic.com
          MODEL_KEY: ${{ secrets.MODEL_KEY }}
        run: |
          "$RUNNER_TEMP/bot/bin/python" .github/review_bot.py claude "$RUNNER_TEMP/checkout" "$BASE" >> "$GITHUB_STEP_SUMMARY"
