#!/bin/bash
# Stands in for the programs that need the internet, hardware or the host's kernel.
program=${0##*/}
[[ $program =~ ^(etcd|runc|kube-) ]] || echo "$program $*" >> /var/log/stand-ins.log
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
    # dl.k8s.io, for the versions that are unpacked. Each program is a script that starts the real one.
    release='--output ([^ ]+) --url https://dl.k8s.io/release/v([0-9.]+)/bin/linux/[a-z0-9]+/([a-z]+)(.*)$'
    [[ $* =~ $release ]] || { echo "no network" >&2; exit 6; }
    file=${BASH_REMATCH[1]} version=${BASH_REMATCH[2]} name=${BASH_REMATCH[3]} sum=${BASH_REMATCH[4]}
    [[ -d /usr/lib/kubernetes/$version ]] || { echo "The requested URL returned error: 404" >&2; exit 22; }
    cat > "$file" <<END
#!/bin/bash
version=$version
# That check wants cgroups that can be written.
[[ $name/\$1 == kubeadm/join ]] && set -- "\$@" --ignore-preflight-errors=SystemVerification,Swap
exec /usr/lib/kubernetes/\$version/bin/$name "\$@"
END
    [[ -z $sum ]] || { digest=$(sha256sum < "$file"); echo -n "${digest%% *}" > "$file"; }
    ;;
kube-*)
    # All pods share one image, so each runs the version of its node's kubelet.
    exec "/usr/lib/kubernetes/$(sed -n 's/^version=//p' /usr/bin/kubelet)/bin/$program" "$@"
    ;;
lsblk) cat /etc/boot-test/disks.json ;;
sysctl) grep '^net\.' "${1#--load=}" | /usr/sbin/sysctl --load=- ;;
runc) exec /usr/lib/kubernetes/*/bin/runc --rootless=true "$@" ;;
etcd)
    # kubeadm writes flags for etcd 3.6, and this is 3.5.
    for flag; do
        [[ $flag =~ ^--(feature-gates|watch-progress-notify-interval)= ]] || flags+=("$flag")
    done
    exec /usr/bin/etcd "${flags[@]}"
    ;;
esac
