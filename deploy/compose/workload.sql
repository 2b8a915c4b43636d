CALL trade() \watch 1
