# Point the Ingress here. The admin port is left out on purpose.
apiVersion: v1
kind: Service
metadata:
  name: aforo
spec:
  selector: {app.kubernetes.io/name: aforo}
  ports:
    - {name: http, port: 80, targetPort: http}
