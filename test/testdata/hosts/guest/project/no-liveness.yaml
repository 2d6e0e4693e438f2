- {op: remove, path: /spec/containers/0/livenessProbe}
- {op: remove, path: /spec/containers/0/startupProbe}
# Collecting garbage less often leaves more of the emulated cores for work.
- {op: add, path: /spec/containers/0/env, value: [{name: GOGC, value: "400"}]}
