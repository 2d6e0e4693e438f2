# The controller fills this in, and the caBundle below.
apiVersion: v1
kind: Secret
metadata:
  name: task-webhook-cert
---
apiVersion: v1
kind: Service
metadata:
  name: task-webhook
spec:
  selector: {app.kubernetes.io/name: task-controller}
  ports:
    - {port: 443, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: task-validation
webhooks:
  - name: validate.tasks.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {name: task-webhook, namespace: task-system, path: /validate-example-com-v1alpha1-task}
    rules:
      - apiGroups: [example.com]
        apiVersions: [v1alpha1]
        resources: [tasks]
        operations: [CREATE, UPDATE]
