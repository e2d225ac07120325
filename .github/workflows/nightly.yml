# docs/nightly.md explains the setup. Edit `env` here, and `shard` and `runs-on` in the job `shards`.
name: nightly

# Never add a pull request's trigger: the GPU runners would run a stranger's code.
on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

env:
  GPUMATRIX: . # what pip installs; in a team's own repository, a pinned wheel or git URL
  MATRIX: nightly
  BUDGET: 5h # for each shard; keep it under the job's timeout-minutes
  DATA_BRANCH: nightly-results

permissions: {}

concurrency: nightly # each night builds on the results of the last

jobs:
  plan:
    # Resolving a branch runs its setup.py, so this job too has a read-only token and no secrets.
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          persist-credentials: false
      - &history
        uses: actions/checkout@v5
        with:
          ref: ${{ env.DATA_BRANCH }}
          path: .gpumatrix/history
          persist-credentials: false
      - &python
        uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - &install
        run: pip install "$GPUMATRIX"
      - run: gpumatrix plan --matrix "$MATRIX" --baseline .gpumatrix/history --output nightly-plan.json
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: nightly-plan.json
          overwrite: true

  shards:
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 350
    permissions:
      contents: read
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - *checkout
      - *history
      - *python
      - *install
      - uses: actions/download-artifact@v5
        with:
          name: plan
      - env:
          SHARDS: ${{ strategy.job-total }}
        run: >-
          gpumatrix run --plan nightly-plan.json --shard "$SHARD/$SHARDS" --require-gpu --budget "$BUDGET"
          --baseline .gpumatrix/history --results nightly-shards
      - if: always() # what a failed or timed-out shard had finished is still evidence
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: nightly-shards
          overwrite: true

  report:
    # The only job that may write. It reads records, and runs nothing that is under test.
    needs: [plan, shards]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - *checkout
      - uses: actions/checkout@v5
        with:
          ref: ${{ env.DATA_BRANCH }}
          path: .gpumatrix/history
      - *python
      - *install
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: nightly-shards
      - run: gpumatrix merge nightly-shards --output .gpumatrix/tonight
      - if: ${{ !cancelled() }}
        run: gpumatrix diff .gpumatrix/history .gpumatrix/tonight --format markdown --output "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }} # a regression is kept too, or it would be news again tomorrow
        run: gpumatrix merge .gpumatrix/tonight --output .gpumatrix/history --push

  site:
    # Opt-in, since the site shows tracebacks and Pages is usually public.
    needs: report
    if: ${{ !cancelled() && needs.report.result != 'skipped' && vars.GPUMATRIX_PAGES == 'true' }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
    steps:
      - *checkout
      - *history
      - *python
      - *install
      - run: gpumatrix report --format html --published --results .gpumatrix/history --output site
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site

  pages:
    needs: site
    if: ${{ !cancelled() && needs.site.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
