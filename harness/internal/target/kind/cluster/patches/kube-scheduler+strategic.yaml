spec:
  containers:
    - name: kube-scheduler
      env:
        - {name: GOGC, value: "300"}
