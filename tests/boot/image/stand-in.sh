#!/bin/bash
# Stands in for the programs that need the internet, hardware or the host's kernel.
program=${0##*/}
[[ $program == etcd || $program == runc ]] || echo "$program $*" >> /var/log/stand-ins.log
case $program in
apt-get | apt-mark | dpkg | modprobe) ;;
helm)
    # Of all that the charts hold, only the object that an add-on goes on to change.
    [[ $3 == aws-ebs-csi-driver ]] || exit 0
    kubectl="kubectl --kubeconfig=/etc/kubernetes/admin.conf --namespace=kube-system"
    $kubectl get deployment ebs-csi-controller ||
        $kubectl create deployment ebs-csi-controller --replicas=0 --image=boot.test/stand-in:1
    ;;
curl)
    [[ $* =~ --output\ ([^ ]+)\ --url\ .*/Release.key$ ]] || { echo "no network" >&2; exit 6; }
    echo "a key" > "${BASH_REMATCH[1]}"
    ;;
lsblk) cat /etc/boot-test/disks.json ;;
sysctl) grep '^net\.' "${1#--load=}" | /usr/sbin/sysctl --load=- ;;
runc) exec /usr/lib/kubernetes/bin/runc --rootless=true "$@" ;;
kubeadm)
    # That check wants cgroups that can be written.
    [[ $1 == join ]] && set -- "$@" --ignore-preflight-errors=SystemVerification,Swap
    exec /usr/lib/kubernetes/bin/kubeadm "$@"
    ;;
etcd)
    # kubeadm writes flags for etcd 3.6, and this is 3.5.
    for flag; do
        [[ $flag =~ ^--(feature-gates|watch-progress-notify-interval)= ]] || flags+=("$flag")
    done
    exec /usr/bin/etcd "${flags[@]}"
    ;;
esac
