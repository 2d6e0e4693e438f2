# Stands in for actions/cache/restore, with a folder for GitHub's servers.
name: restore
description: Restore one file.
inputs:
  key: {description: key}
  path: {description: file}
outputs:
  cache-hit:
    description: Whether the key was there.
    value: ${{ steps.copy.outputs.hit }}
runs:
  using: composite
  steps:
    - id: copy
      shell: bash
      env: {KEY: "${{ inputs.key }}", FILE: "${{ inputs.path }}"}
      run: |
        echo "cache: looking for $KEY"
        if [ -e "$CACHE_SERVER/$KEY" ]; then
          install -D "$CACHE_SERVER/$KEY" "$FILE"
          echo hit=true >> "$GITHUB_OUTPUT"
        fi
