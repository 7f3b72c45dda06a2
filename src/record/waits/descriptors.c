#include "record/waits/descriptors.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/proc/sysfs.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <string.h>
#include <sys/xattr.h>

enum {
    MOST_SOCKETS = 1 << 18,
    /* Reading the tables may take this much time at once, and one part in so many over time. */
    LISTING_BURST_NS = 50 * NS_PER_MS,
    LISTING_SHARE = 200
};

struct endpoint {
    char text[INET6_ADDRSTRLEN + 16]; /* "" if there is no port */
};

/* The kernel prints each 32-bit word of an address as a number, and then ":PORT". */
static struct endpoint parse_endpoint(const char *field)
{
    uint32_t words[4] = {0};
    size_t count = MIN(strcspn(field, ":") / 8, LENGTH_OF(words));
    for (size_t i = 0; i < count; i++)
        words[i] = strtoul(text_format("%.8s", field + 8 * i).text, NULL, 16);
    unsigned long port = strtoul(field + 8 * count + !!field[8 * count], NULL, 16);
    char address[INET6_ADDRSTRLEN];
    struct endpoint endpoint = {""};
    if (port && inet_ntop(count == 1 ? AF_INET : AF_INET6, words, address, sizeof address))
        snprintf(endpoint.text, sizeof endpoint.text, count == 1 ? "%s:%hu" : "[%s]:%hu", address,
                 (unsigned short)port);
    return endpoint;
}

static void remember(struct descriptor_names *names, const char *inode, const char *text)
{
    uint64_t key = strtoull(inode, NULL, 10); /* 0 in a heading, and for a closed connection */
    ssize_t number = key ? intern_bytes(&names->texts, text, strlen(text)) : -1;
    if (number >= 0) /* without memory, the socket goes by its inode */
        map_put(&names->sockets, key, number);
}

static void take_row(struct descriptor_names *names, const char *protocol, const char *row)
{
    char inode[24], local[48], remote[48], path[128];
    if (!strcmp(protocol, "UNIX")) {
        if (sscanf(row, "%*s %*s %*s %*s %*s %*s %23s %127[^\n]", inode, path) == 2)
            remember(names, inode, text_format("socket %s", path).text);
    } else if (sscanf(row, "%*s %47s %47s %*s %*s %*s %*s %*s %*s %23s", local, remote, inode) ==
               3) {
        struct endpoint peer = parse_endpoint(remote);
        remember(names, inode,
                 text_format("%.3s %s%s%s", protocol, parse_endpoint(local).text,
                             *peer.text ? " to " : "", peer.text)
                     .text);
    }
}

static void list_sockets(struct descriptor_names *names, pid_t tid, const char *link)
{
    static const char *const tables[] = {"tcp", "tcp6", "udp", "udp6", "unix"};
    char protocol[32] = "";
    getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1);
    protocol[strcspn(protocol, "-")] = '\0'; /* of "UNIX-STREAM" */
    int table = text_index_in("TCP|TCPv6|UDP|UDPv6|UNIX", '|', protocol, strlen(protocol));
    AUTO_FCLOSE FILE *rows = table < 0 ? NULL : sysfs_open("/proc/%d/net/%s", tid, tables[table]);
    for (char row[512]; rows && fgets(row, sizeof row, rows);)
        take_row(names, protocol, row);
}

/* The inode of a Unix socket's other end, if it is in our network namespace; or 0. */
static uint32_t find_peer(uint32_t inode)
{
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                 {AF_UNIX, .udiag_ino = inode, UDIAG_SHOW_PEER, {UINT32_MAX, UINT32_MAX}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct nlattr attribute;
        uint32_t peer;
    } reply = {0};
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool has_reply = fd >= 0 && send(fd, &request, sizeof request, 0) > 0 &&
                     recv(fd, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply;
    return has_reply && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                   reply.attribute.nla_type == UNIX_DIAG_PEER
               ? reply.peer
               : 0;
}

/* NULL if it has no address. */
static const char *socket_name(struct descriptor_names *names, pid_t tid, const char *link,
                               uint64_t inode)
{
    const uint64_t burst = (uint64_t)LISTING_BURST_NS * LISTING_SHARE;
    uint64_t now = clock_now_ns();
    if (!map_find(&names->sockets, inode) && now + burst >= names->next_listing_ns) {
        if (names->sockets.count > MOST_SOCKETS)
            descriptor_names_free(names);
        uint64_t before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        list_sockets(names, tid, link);
        if (!map_find(&names->sockets, inode)) { /* a Unix client goes by its server's path */
            const uint64_t *peer = map_find(&names->sockets, find_peer(inode));
            map_put(&names->sockets, inode, peer ? *peer : UINT64_MAX);
        }
        names->next_listing_ns = MAX(names->next_listing_ns, now) +
                                 (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before) * LISTING_SHARE;
    }
    const uint64_t *number = map_find(&names->sockets, inode);
    return number && *number != UINT64_MAX ? names->texts.by_number.items[*number].bytes : NULL;
}

void descriptor_describe(struct descriptor_names *names, pid_t tid, int fd, FILE *out)
{
    char link[48], target[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/fd/%d", tid, fd);
    ssize_t size = readlink(link, target, sizeof target - 1);
    if (size < 0) {
        fprintf(out, "descriptor %d", fd);
        return;
    }
    target[size] = '\0';
    const char *name = NULL;
    if (text_starts_with(target, "socket:["))
        name = socket_name(names, tid, link, strtoull(target + strlen("socket:["), NULL, 10));
    if (text_starts_with(target, "anon_inode:"))
        name = strtok_r(target + strlen("anon_inode:"), "[]", &(char *){NULL});
    fputs(name ?: target, out);
}

void descriptor_names_free(struct descriptor_names *names)
{
    map_free(&names->sockets);
    intern_free(&names->texts);
}
