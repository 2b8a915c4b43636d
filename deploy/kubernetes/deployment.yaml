apiVersion: apps/v1
kind: Deployment
metadata:
  name: onelake-sync
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: onelake-sync }
  template:
    metadata:
      labels: { app.kubernetes.io/name: onelake-sync }
      # Scrape the pods, not a Service, which drops those that are not ready. The alerts expect job="onelake-sync".
      annotations: { prometheus.io/scrape: 'true', prometheus.io/port: '9464' }
    spec:
      automountServiceAccountToken: false
      # Longer than the connector's stopTimeout of 25 s.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: config, configMap: { name: onelake-sync } }
        - { name: tmp, emptyDir: {} }
      containers:
        - name: onelake-sync
          # Build the Dockerfile, and push it to a registry of yours.
          image: registry.example.com/onelake-sync:0.2.0
          args: [run, /etc/onelake-sync/connector.yaml]
          envFrom:
            - secretRef: { name: onelake-sync }
          volumeMounts:
            - { name: config, mountPath: /etc/onelake-sync, readOnly: true }
            - { name: tmp, mountPath: /tmp }
          resources:
            requests: { cpu: 500m, memory: 768Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          ports:
            - { name: metrics, containerPort: 9464 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
