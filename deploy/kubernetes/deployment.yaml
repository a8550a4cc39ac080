apiVersion: apps/v1
kind: Deployment
metadata:
  name: aforo
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: aforo}
  template:
    metadata:
      labels: {app.kubernetes.io/name: aforo}
    spec:
      automountServiceAccountToken: false
      # A Service named aforo-admin or aforo-store would add AFORO_ variables.
      enableServiceLinks: false
      # The preStop sleep, 20 seconds for running requests, and a margin.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: aforo
          image: aforo
          env:
            - {name: AFORO_UPSTREAM, value: "http://app:80"} # your application's Service
            - {name: AFORO_ADMIN, value: ":9280"}
            - {name: AFORO_INSTANCES, value: "2"} # as replicas
            - name: AFORO_STORE
              valueFrom:
                secretKeyRef: {name: aforo, key: store}
            - name: AFORO_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: aforo, key: admin-token}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9280}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until traffic has moved away
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # No subPath: such a mount never sees a change.
            - {name: policy, mountPath: /etc/aforo, readOnly: true}
            - {name: state, mountPath: /var/lib/aforo}
            - {name: uploads, mountPath: /tmp}
      volumes:
        - name: policy
          configMap: {name: aforo-policy}
        - {name: state, emptyDir: {}}
        - {name: uploads, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: aforo
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: aforo}
