# Validates a backport, started by hand or by a label such as cherry-pick/release-1.9 on a pull
# request, here or in a repository that calls it. The verdicts go to the step summary, and nothing is
# pushed or posted.
name: cherry-pick

on:
  workflow_call:
    inputs:
      rev:
        description: Commits, ranges, or numbers or URLs of pull requests, with spaces between them. The default is the pull request.
        type: string
      onto:
        description: Branches or patterns, with spaces between them. The default is those of the pull request's labels.
        type: string
      source:
        description: Folder of the code under test.
        type: string
        default: .
      profile:
        description: A built-in config, trainer or training-operator.
        type: string
      config:
        description: A config file, in place of a profile.
        type: string
  workflow_dispatch:
    inputs:
      rev:
        description: Commits, ranges, or numbers or URLs of pull requests, with spaces between them
        required: true
      onto:
        description: Branches or patterns, with spaces between them
        required: true
        default: release-*
  # The job runs the pull request's code, so it must have this event's read-only token.
  pull_request:
    types: [labeled, synchronize, reopened]

permissions:
  contents: read

jobs:
  validate:
    # Any label counts, not only a new one: a skipped job would take the place of a failed one.
    if: inputs.onto || contains(toJSON(github.event.pull_request.labels.*.name), '"cherry-pick/')
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    concurrency:
      group: trainyard-cherry-pick-${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}-${{ inputs.source }}-${{ inputs.onto }}-${{ inputs.rev }}-${{ inputs.profile }}-${{ inputs.config }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      # In a called workflow, only the job context names this file's own repository and commit.
      - name: Check out Trainyard
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .trainyard
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version-file: .trainyard/.github/go-version
          cache-dependency-path: |
            **/go.sum
            .trainyard/.github/workflows/cherry-pick.yml
      - name: Look for the runner
        id: runner
        env:
          ACTION_REPOSITORY: ${{ job.workflow_repository }}
          WORKFLOW_REF: ${{ job.workflow_ref }}
        run: ACTION_REF=${WORKFLOW_REF#*@} exec bash .trainyard/.github/actions/step.sh locate
      - name: Restore the runner
        id: restore
        if: steps.runner.outputs.missing
        uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          key: ${{ steps.runner.outputs.key }}
          path: ${{ steps.runner.outputs.program }}
      - name: Build the runner
        id: build
        if: steps.runner.outputs.missing && steps.restore.outputs.cache-hit != 'true'
        env:
          PROGRAM: ${{ steps.runner.outputs.program }}
        run: exec bash .trainyard/.github/actions/step.sh build
      - name: Save the runner
        if: steps.build.outcome == 'success'
        uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          key: ${{ steps.runner.outputs.key }}
          path: ${{ steps.runner.outputs.program }}
      - name: Validate
        env:
          PROGRAM: ${{ steps.runner.outputs.program }}
          # For an open pull request, github.sha is a merge of all its commits into its base. For an event
          # such as a comment it is the default branch's newest commit, which is not what was asked about.
          INPUT_REV: ${{ inputs.rev || (github.event.pull_request.merged && github.event.pull_request.merge_commit_sha) || ((github.event.pull_request || github.event_name == 'push' || github.event_name == 'merge_group') && github.sha) || '' }}
          INPUT_ONTO: ${{ inputs.onto }}
          INPUT_LABELS: ${{ join(github.event.pull_request.labels.*.name, fromJSON('"\n"')) }}
          INPUT_E2E_SOURCE: ${{ inputs.source || 'examples/operator' }}
          INPUT_E2E_PROFILE: ${{ inputs.profile }}
          INPUT_E2E_CONFIG: ${{ inputs.config }}
          E2E_ARTIFACTS: ${{ runner.temp }}/cherry-pick
          # setup-go has turned this off, and a branch may ask for a newer Go than ours.
          GOTOOLCHAIN: auto
        run: exec bash .trainyard/.github/actions/step.sh cherry_pick
      # A workflow may call this one several times. Only a call has the input source.
      - name: Name the reports
        id: reports
        if: always() && inputs.source
        env:
          CALL: ${{ toJSON(inputs) }}
        run: echo "suffix=-$(printenv CALL | sha256sum | cut -c 1-8)" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: always()
        with:
          name: cherry-pick${{ steps.reports.outputs.suffix }}
          path: ${{ runner.temp }}/cherry-pick
          overwrite: true
      - name: Write the step summary
        if: always()
        env:
          SUMMARY: ${{ runner.temp }}/cherry-pick/cherry-pick.md
        run: |
          if [ -f "$SUMMARY" ]; then
            cat "$SUMMARY"
          else
            echo "No verdict was reached. The log of the step Validate says why."
          fi >> "$GITHUB_STEP_SUMMARY"
