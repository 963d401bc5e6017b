-- A ledger in two tables. Each freeze is one function call, so a transaction takes one round
-- trip and no lock is held while the client thinks.

create table balances (
    account text,
    asset text,
    available bigint not null,
    frozen bigint not null default 0,
    version bigint not null default 0,
    primary key (account, asset)
) with (fillfactor = 50);

create table holds (
    id text primary key,
    account text not null,
    asset text not null,
    amount bigint not null
);

-- The hold is inserted first, so a repeated id fails before the balance is locked.
create function freeze_with_row_lock(hold text, payer text, unit text, wanted bigint)
returns void language plpgsql as $$
begin
    insert into holds values (hold, payer, unit, wanted);
    update balances set available = available - wanted, frozen = frozen + wanted
    where account = payer and asset = unit and available >= wanted;
    if not found then
        raise 'insufficient funds';
    end if;
end $$;

create function freeze_with_version_check(hold text, payer text, unit text, wanted bigint)
returns void language plpgsql as $$
declare
    seen balances;
begin
    insert into holds values (hold, payer, unit, wanted);
    loop
        select * into strict seen from balances where account = payer and asset = unit;
        if seen.available < wanted then
            raise 'insufficient funds';
        end if;
        update balances
        set available = seen.available - wanted, frozen = seen.frozen + wanted,
            version = seen.version + 1
        where account = payer and asset = unit and version = seen.version;
        exit when found;
    end loop;
end $$;
