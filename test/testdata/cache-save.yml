# Stands in for actions/cache/save, with a folder for GitHub's servers.
name: save
description: Save one file.
inputs:
  key: {description: key}
  path: {description: file}
runs:
  using: composite
  steps:
    - shell: bash
      env: {KEY: "${{ inputs.key }}", FILE: "${{ inputs.path }}"}
      run: cp "$FILE" "$CACHE_SERVER/$KEY" && echo "cache":" saved $KEY"
