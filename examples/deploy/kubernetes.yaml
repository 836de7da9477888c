# Two servers and three workers of one app, on a PostgreSQL that you provide. First:
#
#   kubectl create secret generic orders --from-env-file=orders.env
#
# where that file sets AGRUN_STATE (the postgres:// URL), AGRUN_METRICS_TOKEN and the app's own secrets.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders-serve
spec:
  replicas: 2
  selector:
    matchLabels: {app: orders, role: serve}
  template:
    metadata:
      labels: {app: orders, role: serve}
    spec:
      # On SIGTERM, requests in flight get 25 s to finish.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agrun
          image: orders:1.0.0
          args: ["serve", "--listen", "0.0.0.0:8080", "--metrics", "0.0.0.0:9090", "--json"]
          envFrom:
            - secretRef: {name: orders}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /health, port: http}
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service has stopped sending requests here
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /app/.agrun}
      volumes:
        - name: scratch
          emptyDir: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders-worker
spec:
  replicas: 3
  selector:
    matchLabels: {app: orders, role: worker}
  template:
    metadata:
      labels: {app: orders, role: worker}
    spec:
      # On SIGTERM, requests in flight get 25 s to finish.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agrun
          image: orders:1.0.0
          args: ["worker", "--metrics", "0.0.0.0:9090"]
          envFrom:
            - secretRef: {name: orders}
          ports:
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            tcpSocket: {port: metrics}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /app/.agrun}
      volumes:
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector: {app: orders, role: serve}
  ports:
    - {name: http, port: 80, targetPort: http}
