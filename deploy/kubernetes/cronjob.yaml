# Loads what has gathered, once an hour, and lets the warehouse sleep in between.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: onelake-sync
spec:
  schedule: 0 * * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # 2 is a bad connector file. 3 means dead letters: a second try would succeed, and hide them.
      podFailurePolicy:
        rules:
          - { action: FailJob, onExitCodes: { operator: In, values: [2, 3] } }
      template:
        spec:
          restartPolicy: Never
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
              args: [run, /etc/onelake-sync/connector.yaml, --once]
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
