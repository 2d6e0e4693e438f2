# The workflow of another repository, for TestActionsFromAnotherRepository. All steps share a cluster.
on: push
jobs:
  job:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - id: passing
        uses: trainyard-ci/trainyard/.github/actions/e2e@main
        with:
          source: my opérateur
          suites: |
            tasks,
          kubernetes-version: v1.34
          install: kustomize
          gang-scheduler: none
          cluster: ${{ env.CLUSTER }}
          keep: true
          artifacts: ${{ env.OUT }}/$(touch "$OUT"/injected) 'passing'

      - name: Make images, and lose the runner as a new job would
        run: |
          echo "# $CLUSTER" >> "my opérateur/workload/run.sh"
          for tag in a b c d; do e2e-runner build --source "my opérateur" --image "workload=$CLUSTER:$tag"; done
          rm "$(command -v e2e-runner)"
      - id: load
        uses: trainyard-ci/trainyard/.github/actions/load-images@main
        with:
          cluster: ${{ env.CLUSTER }}
          images: |
            ${{ env.CLUSTER }}:a, ${{ env.CLUSTER }}:b

            ${{ env.CLUSTER }}:c ${{ env.CLUSTER }}:d,
      - id: loaded
        run: docker exec "$CLUSTER-control-plane" ctr -n k8s.io images list --quiet > "$OUT/images"
      - id: text
        continue-on-error: true
        uses: trainyard-ci/trainyard/.github/actions/load-images@main
        with:
          cluster: ${{ env.CLUSTER }}
          images: --help $(touch "$OUT"/injected) "; touch "$OUT"/injected; " *

      - id: failing
        continue-on-error: true
        uses: trainyard-ci/trainyard/.github/actions/e2e@main
        with:
          config: scripted.yaml
          suites: failing
          cluster: ${{ env.CLUSTER }}
      - id: cancelled
        continue-on-error: true
        uses: trainyard-ci/trainyard/.github/actions/e2e@main
        with:
          config: scripted.yaml
          suites: cancelled
          cluster: ${{ env.CLUSTER }}
          artifacts: ${{ env.OUT }}/cancelled
      - run: rm "$(command -v e2e-runner)"
      - id: killed
        continue-on-error: true
        uses: trainyard-ci/trainyard/.github/actions/e2e@main
        with:
          config: scripted.yaml
          suites: killed
          cluster: ${{ env.CLUSTER }}
          cache: false

      - env:
          STEPS: ${{ toJSON(steps) }}
        run: printenv STEPS > "$OUT/steps.json"
