# Holds the experiment file, the data and the run folder. Its storage class must allow many writers.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: seqgrid-work
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi
