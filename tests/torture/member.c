#include "torture/member.h"

#include "client/api/connection.h"

uint32_t member_of(zjms_connection_t *connection)
{
    uint32_t member;
    scope_lock(&connection->scope);
    memcpy(&member, connection->scope.rpc.host.bytes, sizeof member);
    scope_unlock(&connection->scope);
    return member;
}
