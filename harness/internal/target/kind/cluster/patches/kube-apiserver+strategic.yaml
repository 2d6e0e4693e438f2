# By default it spends over a third of its processor time collecting garbage.
spec:
  containers:
    - name: kube-apiserver
      env:
        - {name: GOGC, value: "300"}
        - {name: GOMEMLIMIT, value: 2GiB}
