# Results are kept on the branch bench-results. The site needs Pages set to deploy from GitHub Actions.
name: Speed history

on:
  push:
    branches: [main]

concurrency: speed-history

permissions:
  contents: write
  pages: write
  id-token: write

jobs:
  record:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: github-pages
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Fetch the history
        run: |
          if git show-ref --quiet origin/bench-results; then
            git worktree add .asv/results bench-results
          else
            git worktree add --orphan -b bench-results .asv/results
          fi
      - run: make bench
      - name: Keep the history
        working-directory: .asv/results
        run: |
          git add --all
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit --message "Time $GITHUB_SHA"
          git push origin bench-results
      - run: make bench-site
      - uses: actions/upload-pages-artifact@v4
        with:
          path: .asv/html
      - uses: actions/deploy-pages@v4
